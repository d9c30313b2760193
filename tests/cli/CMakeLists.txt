kanalyze_test(cli kanalyze_capture)
add_dependencies(test_cli kanalyze stand_in stand_in_driver)
