target_compile_options(known_lines PRIVATE -g --extended-lambda)
target_link_libraries(known_lines PRIVATE ${CMAKE_DL_LIBS})
