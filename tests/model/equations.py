"""The papers' equations as plain loops over one example. A text is a list of vectors.

Nothing here calls the product's code: a module is only the source of the weights.
Match-LSTM's loop is in the product, as `MatchLayer.plain`.
"""

import torch
from torch import cat, sigmoid, stack, tanh


def softmax(scores):
    exponentials = stack(scores).exp()
    return exponentials / exponentials.sum()


def weighted(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def lstm_step(cell, x, h, c, suffix=""):
    W_x, W_h, b_x, b_h = (
        getattr(cell, name + suffix) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    i, f, g, o = (W_x @ x + b_x + W_h @ h + b_h).chunk(4)
    c = sigmoid(f) * c + sigmoid(i) * tanh(g)
    return sigmoid(o) * tanh(c), c


def zeros(cell):
    return torch.zeros(cell.hidden_size, dtype=torch.float64)


def one_way(cell, xs, h=None):
    h, c, states = zeros(cell) if h is None else h, zeros(cell), []
    for x in xs:
        h, c = lstm_step(cell, x, h, c, "_l0")
        states.append(h)
    return states


def lstm(module, xs, initial=(None, None)):
    rightward = one_way(module.directions[0], xs, initial[0])
    if len(module.directions) == 1:
        return rightward
    leftward = one_way(module.directions[1], xs[::-1], initial[1])[::-1]
    return [cat(pair) for pair in zip(rightward, leftward, strict=True)]


def lstm_encoder(module, context, question):
    H_q = lstm(module.question_lstm, question)
    return lstm(module.context_lstm, context, (H_q[-1].chunk(2)[0], H_q[0].chunk(2)[1]))


def lstm_summary(module, context, question):
    H_q = lstm(module.question_lstm, question)
    summary = cat([H_q[-1].chunk(2)[0], H_q[0].chunk(2)[1]])
    return lstm(module.context_lstm, [cat([x, summary]) for x in context])


def coattention(module, context, question):
    C, Q = lstm(module.preprocess, context), lstm(module.preprocess, question)
    if module.sentinels is not None:
        C, Q = [*C, module.sentinels[0]], [*Q, module.sentinels[1]]
    Q = [tanh(module.W_Q.weight @ q + module.W_Q.bias) for q in Q]
    M_Q = [weighted(softmax([c @ q for c in C]), C) for q in Q]
    both = [cat(pair) for pair in zip(Q, M_Q, strict=True)]
    fused = [cat([c, weighted(softmax([c @ q for q in Q]), both)]) for c in C[: len(context)]]
    return lstm(module.fusion, fused)


def pointer(module, H, steps, c=0.3):
    """The first β's, with the paper's scalar c, which the product leaves out."""
    h, state, betas = zeros(module.cell), zeros(module.cell), []
    for _ in range(steps):
        logits = []
        for j, h_j in enumerate(H):
            b_a = module.b_a[j if len(module.b_a) > 1 else 0]
            F = tanh(module.V.weight @ h_j + module.W_a.weight @ h + b_a)
            logits.append(
                module.v.weight[0] @ F + (c if module.b_beta is None else module.b_beta[0])
            )
        betas.append(softmax(logits))
        if module.b_beta is None:
            x = weighted(betas[-1], H)
        else:
            x = cat([stack(logits), H[0].new_zeros(module.cell.input_size - len(H))])
        h, state = lstm_step(module.cell, x, h, state)
    return betas


def boundary(start, end, first, last):
    """Each decoder gives its first two distributions and its loss."""
    return [start, end], -start[first].log() - end[last].log()


def ans_ptr(module, H, first, last):
    return boundary(*pointer(module.pointer, H, 2), first, last)


def ans_ptr_sequence(module, H, first, last):
    targets = [*list(range(first, last + 1))[:30], len(H)]
    betas = pointer(module.pointer, [*H, torch.zeros_like(H[0])], len(targets))
    loss = -sum(beta[target].log() for beta, target in zip(betas, targets, strict=True))
    return [beta[:-1] for beta in betas[:2]], loss


def bi_ans_ptr(module, H, first, last):
    start, end = pointer(module.start_first, H, 2)
    other_end, other_start = pointer(module.end_first, H, 2)
    return boundary((start + other_start) / 2, (end + other_end) / 2, first, last)


def linear_decoder(module, H, first, last):
    if module.rows is not None:
        H = [h + module.rows[j] for j, h in enumerate(H)]
    ends = H if module.lstm is None else lstm(module.lstm, H)
    start = softmax([module.start.weight[0] @ h for h in H])
    return boundary(start, softmax([module.end.weight[0] @ h for h in ends]), first, last)


def highway_maxout(module, U, h, u_s, u_e):
    def maxout(layer, x):
        return (layer.weight @ x + layer.bias).view(module.pool_size, -1).max(0).values

    r, scores = tanh(module.W_D.weight @ cat([h, u_s, u_e])), []
    for u_t in U:
        m1 = maxout(module.W_1, cat([u_t, r]))
        scores.append(maxout(module.W_3, cat([m1, maxout(module.W_2, m1)]))[0])
    return softmax(scores)


def hmn(module, U, first, last):
    s, e, h, c, loss = 0, 0, zeros(module.cell), zeros(module.cell), 0
    for _ in range(module.iterations):
        before = s, e
        h, c = lstm_step(module.cell, cat([U[s], U[e]]), h, c)
        start = highway_maxout(module.start, U, h, U[s], U[e])
        s = int(start.argmax())
        end = highway_maxout(module.end, U, h, U[s], U[e])
        e = int(end.argmax())
        loss = loss + boundary(start, end, first, last)[1]
        if (s, e) == before:
            break
    return [start, end], loss


ENCODERS = {
    "lstm": lstm_encoder,
    "lstm_summary": lstm_summary,
    "coattention": coattention,
}
DECODERS = {
    "ans_ptr": ans_ptr,
    "ans_ptr_sequence": ans_ptr_sequence,
    "bi_ans_ptr": bi_ans_ptr,
    "affine": linear_decoder,
    "lstm": linear_decoder,
    "hmn": hmn,
}
