# kanalyze::report, for other projects. It is a shared library so that they need none of ours.
add_library(report SHARED exports.cpp)
target_link_libraries(report PRIVATE kanalyze_report)
target_compile_features(report PUBLIC cxx_std_20)
target_link_options(report PRIVATE LINKER:-z,defs LINKER:--as-needed
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(report PROPERTIES
  OUTPUT_NAME kanalyze-report
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  VERSION ${PROJECT_VERSION}
  # The structs gain fields between minor releases.
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

install(TARGETS report EXPORT kanalyze DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/kanalyze DESTINATION include)
install(EXPORT kanalyze NAMESPACE kanalyze:: FILE kanalyzeConfig.cmake DESTINATION lib/cmake/kanalyze)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(kanalyzeConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kanalyzeConfigVersion.cmake DESTINATION lib/cmake/kanalyze)
