kanalyze_test(report kanalyze_report)
