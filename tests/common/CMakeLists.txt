kanalyze_test(common)
