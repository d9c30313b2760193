target_link_libraries(interleavings PRIVATE Threads::Threads)
