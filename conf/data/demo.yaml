# A small sample written from templates. It needs no download and says nothing about SQuAD.
name: demo
