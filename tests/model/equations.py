"""The papers' equations as plain loops over one example. A text is a list of vectors.

Nothing here calls the product's code: a module is only the source of the weights.
Match-LSTM's loop is in the product, as `MatchLayer.plain`.
"""

import math

import torch
from torch import cat, sigmoid, stack, tanh


def softmax(scores):
    exponentials = (stack(scores) - max(scores).detach()).exp()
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


def affine(layer, x):
    return layer.weight @ x if layer.bias is None else layer.weight @ x + layer.bias


def joined(*texts):
    return [cat(vectors) for vectors in zip(*texts, strict=True)]


def highways(layers, x):
    for layer in layers:
        t = sigmoid(affine(layer.W_T, x))
        x = t * affine(layer.W_H, x).relu() + (1 - t) * x
    return x


def stacked(module, xs):
    """Each layer's states."""
    return [xs := lstm(layer, xs) for layer in module.layers]


def similarity(module, C, Q):
    return [[module.w @ cat([c, q, c * q]) for q in Q] for c in C]


def bidaf(module, context, question):
    H, U = (
        lstm(module.contextual, [highways(module.highways, x) for x in text])
        for text in (context, question)
    )
    S = similarity(module.similarity, H, U)
    h_tilde = weighted(softmax([max(row) for row in S]), H)
    U_tilde = [weighted(softmax(row), U) for row in S]
    G = [cat([h, u, h * u, h * h_tilde]) for h, u in zip(H, U_tilde, strict=True)]
    return joined(G, stacked(module.modeling, G)[-1])


def drqa(module, context, question):
    def alpha(x):
        return affine(module.alpha, x).relu()

    aligned = [
        weighted(softmax([alpha(p) @ alpha(q) for q in question]), question) for p in context
    ]
    return joined(*stacked(module.lstm, joined(context, aligned)))


def gated(W_g, x):
    return x if W_g is None else sigmoid(affine(W_g, x)) * x


def match_one_way(layer, P, Q):
    h, c, states = zeros(layer.cell), zeros(layer.cell), []
    for p in P:
        query = affine(layer.W_p, p) + affine(layer.W_m, h)
        a = softmax([layer.w.weight[0] @ tanh(affine(layer.W_q, q) + query) for q in Q])
        h, c = lstm_step(layer.cell, gated(layer.W_g, cat([p, weighted(a, Q)])), h, c)
        states.append(h)
    return states


def attend(query, keys, values):
    return weighted(softmax([query @ key / len(key) ** 0.5 for key in keys]), values)


def r_net(module, context, question):
    P, Q = (
        [sum(layers) for layers in zip(*stacked(module.preprocess, text), strict=True)]
        for text in (context, question)
    )
    V = joined(match_one_way(module.match, P, Q), match_one_way(module.match, P[::-1], Q)[::-1])
    keys = [affine(module.W_key, v) for v in V]
    inputs = [cat([v, attend(affine(module.W_query, v), keys, V)]) for v in V]
    return lstm(module.self_match, [gated(module.W_g, x) for x in inputs])


def convolution(module, xs):
    filters = module.depthwise.weight[:, 0, :, 0].T  # (width, d)
    reach = len(filters) // 2
    sums = [
        sum(filters[s - t + reach] * x for s, x in enumerate(xs) if abs(s - t) <= reach)
        for t in range(len(xs))
    ]
    return [affine(module.pointwise, x).relu() for x in sums]


def multi_head_attention(module, xs):
    Q, K, V = stack([affine(module.W_QKV, x).view(3, module.heads, -1) for x in xs], 2)
    heads = [[attend(q, K[n], V[n]) for q in Q[n]] for n in range(module.heads)]
    return [affine(module.W_O, x) for x in joined(*heads)]


def feed_forward(module, xs):
    return [affine(module.W_2, affine(module.W_1, x).relu()) for x in xs]


def position(t, d):
    waves = [(math.sin, math.cos)[k % 2](t / 10_000 ** (2 * (k // 2) / d)) for k in range(d)]
    return torch.tensor(waves, dtype=torch.float64)


def layer_norm(norm, x):
    return (x - x.mean()) / (x.var(correction=0) + norm.eps).sqrt() * norm.weight + norm.bias


def qanet_blocks(module, xs, convolutions):
    block = [convolution] * convolutions + [multi_head_attention, feed_forward]
    for first in range(0, len(module.layers), len(block)):
        xs = [x + position(t, len(x)) for t, x in enumerate(xs)]
        layers = module.layers[first : first + len(block)]
        for f, layer in zip(block, layers, strict=True):
            ys = f(layer.f, [layer_norm(layer.norm, x) for x in xs])
            xs = [x + y for x, y in zip(xs, ys, strict=True)]
    return [layer_norm(module.norm, x) for x in xs]


def qanet(module, context, question):
    def encoded(text):
        xs = [highways(module.embed[1:], affine(module.embed[0], x)) for x in text]
        return qanet_blocks(module.embedding_encoder, xs, 4)

    C, Q = encoded(context), encoded(question)
    S = similarity(module.similarity, C, Q)
    by_row = stack([softmax(row) for row in S])
    by_column = stack([softmax(column) for column in zip(*S, strict=True)], 1)
    A, B = by_row @ stack(Q), by_row @ by_column.T @ stack(C)
    M = [affine(module.narrow, cat([c, a, c * a, c * b])) for c, a, b in zip(C, A, B, strict=True)]
    return joined(*[M := qanet_blocks(module.model_encoder, M, 2) for _ in range(3)])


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
    return [beta[:-1] for beta in betas[:2]], loss / len(targets) if module.mean_loss else loss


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


def bidaf_decoder(module, H, first, last):
    width = module.lstm.output_size
    G, M = [h[:-width] for h in H], [h[-width:] for h in H]
    start = softmax([module.w_p1.weight[0] @ x for x in joined(G, M)])
    end = softmax([module.w_p2.weight[0] @ x for x in joined(G, lstm(module.lstm, M))])
    return boundary(start, end, first, last)


def qanet_decoder(module, H, first, last):
    M_0, M_1, M_2 = zip(*(h.chunk(3) for h in H), strict=True)
    start = softmax([module.W_1.weight[0] @ x for x in joined(M_0, M_1)])
    end = softmax([module.W_2.weight[0] @ x for x in joined(M_0, M_2)])
    return boundary(start, end, first, last)


def drqa_decoder(module, H, question):
    """Its two distributions."""
    states = joined(*stacked(module.lstm, question))
    q = weighted(softmax([module.w.weight[0] @ q_j for q_j in states]), states)
    return [softmax([p @ W.weight @ q for p in H]) for W in (module.W_s, module.W_e)]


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
    "bidaf": bidaf,
    "drqa": drqa,
    "r_net": r_net,
    "qanet": qanet,
}
DECODERS = {
    "ans_ptr": ans_ptr,
    "ans_ptr_sequence": ans_ptr_sequence,
    "bi_ans_ptr": bi_ans_ptr,
    "affine": linear_decoder,
    "lstm": linear_decoder,
    "hmn": hmn,
    "bidaf": bidaf_decoder,
    "qanet": qanet_decoder,
}
