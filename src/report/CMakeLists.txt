kanalyze_library(report kanalyze_common)
kanalyze_embed(kanalyze_report html_assets ${CMAKE_CURRENT_SOURCE_DIR}/html/assets)
kanalyze_embed(kanalyze_report chart_library ${PROJECT_SOURCE_DIR}/third_party/chart.js)
