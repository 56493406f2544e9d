cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C)

find_package(shapejit CONFIG REQUIRED)
add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE shapejit::shapejit)
