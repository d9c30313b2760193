# A project that uses an installed kanalyze.
cmake_minimum_required(VERSION 3.25)
project(list_launches CXX)

find_package(kanalyze 0.1 REQUIRED)
add_executable(list_launches list_launches.cpp)
target_link_libraries(list_launches PRIVATE kanalyze::report)
