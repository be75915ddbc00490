# SQuAD 2.0, by Rajpurkar, Jia and Liang (2018). CC BY-SA 4.0.
# Add no_answer=true to train on its unanswerable questions.
name: squad_v2
