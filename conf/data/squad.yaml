# SQuAD v1.1, by Rajpurkar, Zhang, Lopyrev and Liang (2016). CC BY-SA 4.0.
name: squad
