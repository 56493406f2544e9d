shapejit_add_layer(cache
  SOURCES disk_cache.cc entry.cc
  DEPENDS base)
