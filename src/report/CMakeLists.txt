kanalyze_library(report kanalyze_model)
kanalyze_embed(kanalyze_report html_assets ${CMAKE_CURRENT_SOURCE_DIR}/html/assets)
kanalyze_embed(kanalyze_report chart_library ${PROJECT_SOURCE_DIR}/third_party/chart.js)
kanalyze_embed(kanalyze_report schema_files ${PROJECT_SOURCE_DIR}/schema)
install(FILES ${PROJECT_SOURCE_DIR}/schema/report.schema.json DESTINATION share/kanalyze)

# The shared library must be able to take these without the views, which use RE2.
file(GLOB json_sources CONFIGURE_DEPENDS json/*.cpp)
set_source_files_properties(${json_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
