shapejit_add_layer(shape
  SOURCES broadcast.cc condition.cc dim.cc dim_text.cc form_limits.cc guard.cc
          parser.cc quotient.cc tape.cc tensor_type.cc
  DEPENDS base)
