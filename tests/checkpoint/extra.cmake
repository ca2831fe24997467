target_compile_definitions(test_checkpoint PRIVATE STORED_CHECKPOINTS="${CMAKE_CURRENT_LIST_DIR}/stored")
