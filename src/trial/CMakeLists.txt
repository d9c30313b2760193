# The program that 'kanalyze doctor' measures. Its kernel is PTX, so building it needs no nvcc.
add_executable(kanalyze_trial main.cpp)
target_link_libraries(kanalyze_trial PRIVATE kanalyze_cupti CUPTI::headers)
set_target_properties(kanalyze_trial PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KANALYZE_PRIVATE_DIR})
install(TARGETS kanalyze_trial DESTINATION ${KANALYZE_PRIVATE_DIR})
