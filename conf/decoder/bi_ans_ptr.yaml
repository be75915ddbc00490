# Wang and Jiang's Bi-Ans-Ptr, which averages a start-first and an end-first Answer Pointer.
# https://arxiv.org/abs/1608.07905
name: bi_ans_ptr
