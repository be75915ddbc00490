name: ans_ptr_sequence
