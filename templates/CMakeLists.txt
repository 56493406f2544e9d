# The host includes the argument structs under common/. The JIT embeds it all.
add_library(shapejit_templates INTERFACE)
shapejit_export_folder(shapejit_templates INTERFACE templates)
