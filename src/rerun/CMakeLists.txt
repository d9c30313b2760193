# The replayer: a process of its own, so that a kernel can crash or hang, and addresses are free.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(kanalyze_rerun ${sources})
target_link_libraries(kanalyze_rerun PRIVATE kanalyze_saved kanalyze_device)
set_target_properties(kanalyze_rerun PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KANALYZE_PRIVATE_DIR})
install(TARGETS kanalyze_rerun DESTINATION ${KANALYZE_PRIVATE_DIR})
