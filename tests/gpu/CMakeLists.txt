# Other folders of GPU tests link this too.
add_library(gpu_test_support STATIC profiled.cpp)
target_link_libraries(gpu_test_support PUBLIC test_support kanalyze_report)

kanalyze_test(gpu GPU gpu_test_support)
