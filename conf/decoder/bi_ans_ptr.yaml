name: bi_ans_ptr
