target_link_libraries(known_timelines PRIVATE ${CMAKE_DL_LIBS})
