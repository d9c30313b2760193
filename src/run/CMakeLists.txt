kanalyze_library(run kanalyze_launch kanalyze_saved kanalyze_analysis kanalyze_cupti)

# The process that samples one GPU. The library has all of it but its main function.
set(sampler_main ${CMAKE_CURRENT_SOURCE_DIR}/sampling/sampler/main.cpp)
get_target_property(sources kanalyze_run SOURCES)
list(REMOVE_ITEM sources ${sampler_main})
set_target_properties(kanalyze_run PROPERTIES SOURCES "${sources}")
add_executable(kanalyze_sampler ${sampler_main})
target_link_libraries(kanalyze_sampler PRIVATE kanalyze_run kanalyze_device)
set_target_properties(kanalyze_sampler PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KANALYZE_PRIVATE_DIR})
install(TARGETS kanalyze_sampler DESTINATION ${KANALYZE_PRIVATE_DIR})
