if(NOT SHAPEJIT_BUILD_PYTHON)
  return()
endif()

shapejit_register_test(remote
  ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
  ${Python_EXECUTABLE} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR})
