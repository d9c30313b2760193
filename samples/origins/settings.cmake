target_compile_options(known_lines PRIVATE -g --extended-lambda)
target_compile_options(weather PRIVATE -g)
target_link_libraries(known_lines PRIVATE ${CMAKE_DL_LIBS})
