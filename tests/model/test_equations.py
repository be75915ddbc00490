"""Each component against `equations.py`: outputs and gradients, on every path that it can take."""

import copy
import shutil

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from qa_lightning.batch import Gold, Tokens, Words
from qa_lightning.model import Dropout, Sequences
from qa_lightning.model.embeddings.word_vectors import WordVectors
from qa_lightning.model.fast import backends, in_c
from qa_lightning.model.fast.terms import LSTMTerms
from qa_lightning.model.registry import decoders, encoders
from tests.model import equations

TOLERANCE = {torch.float64: 1e-9, torch.float32: 2e-4}
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
PATHS = [
    pytest.param((torch.float64, "cpu", 1), id="torch"),
    pytest.param((torch.float32, "cpu", 1), id="kernel", marks=needs_compiler),
    pytest.param((torch.float32, "cpu", 3), id="kernel-3-threads", marks=needs_compiler),
    pytest.param((torch.float64, "cuda", 1), id="cuda", marks=needs_gpu),
]


@pytest.fixture(params=PATHS)
def path(request):
    dtype, device, threads = request.param
    x = torch.zeros(1, dtype=dtype, device=device)
    assert backends.c_handles(x) == (dtype == torch.float32)
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    yield {"dtype": dtype, "device": device}
    torch.set_num_threads(1)


def twins(module, path):
    """The module on the path under test and in float64, with no weight left at zero."""
    for parameter in module.parameters():
        parameter.data.normal_(0, 0.4)
    return copy.deepcopy(module).to(**path), module.double()


def texts(lengths, width, path):
    states = torch.randn(len(lengths), max(lengths), width).double().requires_grad_()
    padded = states.detach().clone().to(**path).requires_grad_()
    lists = [list(row[:length]) for row, length in zip(states, lengths, strict=True)]
    return Sequences(padded, torch.tensor(lengths, device=path["device"])), states, lists


def check(ours, expected, path):
    tolerance = TOLERANCE[path["dtype"]]
    assert_close(ours.double().cpu(), expected, atol=tolerance, rtol=tolerance)


def check_gradients(loss, sources, expected_loss, expected_sources, path):
    expected = torch.autograd.grad(expected_loss, expected_sources, materialize_grads=True)
    for ours, theirs in zip(torch.autograd.grad(loss, sources), expected, strict=True):
        check(ours, theirs, path)


def check_encoder(config, hidden_size, context_lengths, question_lengths, reduce, path):
    """Against its equations. `reduce` turns the states into the number that is differentiated."""
    module, plain = twins(encoders.build(config, 3, hidden_size, 0.0), path)
    context, context_states, contexts = texts(context_lengths, 3, path)
    question, question_states, questions = texts(question_lengths, 3, path)

    H = module(context, question).context[context.mask]
    encode = equations.ENCODERS[config["name"]]
    rows = [encode(plain, *pair) for pair in zip(contexts, questions, strict=True)]
    expected = torch.stack([state for row in rows for state in row])

    check(H, expected, path)
    check_gradients(
        reduce(H.sin()),
        [context.states, question.states, *module.parameters()],
        reduce(expected.sin()),
        [context_states, question_states, *plain.parameters()],
        path,
    )


@pytest.mark.parametrize(
    "config",
    [
        {"name": "lstm"},
        {"name": "lstm_summary"},
        {"name": "coattention"},
        {"name": "coattention", "sentinel": False, "bidirectional": True},
    ],
    ids=str,
)
def test_encoder(config, path):
    # 13 rows and a width of 11 reach every tile size of the kernel, and a part-filled panel.
    contexts = [5, 1, 3, 2, 4, 5, 1, 2, 2, 3, 1, 4, 2]
    questions = [2, 3, 1, 4, 1, 2, 1, 3, 2, 1, 4, 2, 3]
    check_encoder(config, 11, contexts, questions, torch.sum, path)


@pytest.mark.parametrize("options", [{}, {"attention_bias": False, "bidirectional": True}], ids=str)
def test_match_lstm(options, path):
    """The fast paths against the product's plain loop, to which the paper's scalar b is added."""
    module, plain = twins(encoders.build({"name": "match_lstm"} | options, 3, 11, 0.0), path)
    plain.match.w.register_forward_hook(lambda _, __, e: e + 0.7)
    context, context_states, contexts = texts([5, 1, 3, 2, 4, 5, 1, 2, 2, 3, 1, 4, 2], 3, path)
    question, question_states, questions = texts([2, 3, 1, 4, 1, 2, 1, 3, 2, 1, 4, 2, 3], 3, path)

    def preprocessed(rows):
        states = [torch.stack(equations.lstm(plain.preprocess, row)) for row in rows]
        return Sequences(pad_sequence(states, True, 9), torch.tensor(list(map(len, rows))))

    H_p = preprocessed(contexts)
    expected, alpha = (each[H_p.mask] for each in plain.match.plain(H_p, preprocessed(questions)))
    H, _, attention = module(context, question)

    check(H[context.mask], expected, path)
    check(attention["left_to_right"][context.mask], alpha[:, 0], path)
    check(attention["right_to_left"][context.mask], alpha[:, 1], path)
    check_gradients(
        H[context.mask].sin().sum(),
        [context.states, question.states, *module.parameters()],
        expected.sin().sum(),
        [context_states, question_states, *plain.parameters()],
        path,
    )


@needs_compiler
@pytest.mark.parametrize("name", ["coattention", "match_lstm"])
@pytest.mark.parametrize("l", [11, 40])  # an odd width leaves half a pair of bfloat16 factors
def test_the_kernel_under_bf16_stays_near_float32(name, l):
    torch.manual_seed(0)
    encoder, results = encoders.build({"name": name}, 8, l, 0.0), []
    sides = [Sequences(torch.randn(13, T, 8), torch.randint(1, T + 1, (13,))) for T in (9, 4)]
    for mixed in (True, False):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            H = encoder(*sides).context[sides[0].mask]
        results.append([H, *torch.autograd.grad(H.sin().sum(), list(encoder.parameters()))])
    for ours, exact in zip(*results, strict=True):
        assert (ours - exact).norm() <= 0.05 * exact.norm()


@pytest.mark.parametrize(
    "config",
    [
        *({"name": name} for name in equations.DECODERS),
        *({"name": name, "position_bias": True} for name in ("ans_ptr", "affine", "lstm")),
        {"name": "ans_ptr", "literal_beta": True, "max_context": 40},
        {"name": "ans_ptr_sequence", "mean_loss": True},
        {"name": "hmn", "iterations": 1, "pool_size": 3},
    ],
    ids=str,
)
def test_decoder(config, path):
    module, plain = twins(decoders.build(config, 6, 4), path)
    H, states, rows = texts([7, 1, 4, 33], 6, path)
    answers = [(2, 4), (0, 0), (3, 3), (0, 32)]  # the last is past the sequence decoder's 30
    gold = Gold(
        *torch.tensor(answers, device=path["device"]).T, tuple(b - a + 1 for a, b in answers)
    )

    pointers = module(H, torch.arange(33, device=path["device"]).expand(4, -1))
    decode = equations.DECODERS[config["name"]]
    expected = [decode(plain, row, *answer) for row, answer in zip(rows, answers, strict=True)]

    for steps, row, (betas, _) in zip(pointers.steps(2).exp(), rows, expected, strict=True):
        check(steps[:, : len(row)], torch.stack(betas), path)
        assert not steps[:, len(row) :].any()
    losses = torch.stack([loss for _, loss in expected])
    check(pointers.loss(gold), losses, path)
    check_gradients(
        pointers.loss(gold).sum(),
        [H.states, *module.parameters()],
        losses.sum(),
        [states, *plain.parameters()],
        path,
    )


@pytest.mark.parametrize("trainable_null", [True, False])
def test_embedding(trainable_null):
    table = torch.tensor([[0.0, 0.0], [1.0, 2.0]])
    embedding = WordVectors(table, tune=False, trainable_null=trainable_null, dropout=0)
    outside = torch.tensor([[0.0, 0.0], [3.0, 4.0], [0.0, 0.0]])
    words = Words(
        torch.tensor([1, 0, 0]), outside, torch.tensor([False, False, True]), torch.empty(0)
    )
    tokens = Tokens(torch.tensor([[0, 1, 2], [1, 1, 1]]), torch.tensor([3, 1]))

    for text in embedding(words, tokens, tokens):
        unknown = embedding.null.tolist() if trainable_null else [0, 0]
        end = [unknown] if trainable_null else []
        assert text.states[text.mask].tolist() == [[1, 2], [3, 4], unknown, *end, [3, 4], *end]
    assert not embedding.table.requires_grad


def test_dropout_drops_its_fraction_and_keeps_the_mean():
    torch.manual_seed(0)
    x = torch.ones(333, 301)
    dropped = Dropout(0.2)(x)
    assert dropped.unique().tolist() == [0, 1.25]
    for zeros in (dropped.flatten()[lane::4] == 0 for lane in range(4)):
        assert zeros.float().mean() == pytest.approx(0.2, abs=0.01)
    assert Dropout(0.2).eval()(x).equal(x)


@pytest.mark.parametrize("variable, value", [("CC", "no-such-compiler"), ("QA_KERNEL", "0")])
def test_models_run_without_the_kernel(monkeypatch, variable, value):
    encoder = encoders.build({"name": "match_lstm"}, 3, 4, 0.0)
    text = Sequences(torch.randn(1, 5, 3), torch.tensor([5]))
    expected = copy.deepcopy(encoder)(text, text)
    monkeypatch.setenv(variable, value)
    assert backends.choose(encoder.match, torch.device("cpu")).name == "torch"
    assert_close(encoder(text, text), expected)


@needs_compiler
def test_the_kernel_refuses_lengths_past_the_tensor_and_passes_nan_on():
    def states(gate, length):
        x, recurrent = torch.full((1, 3, 8), gate), torch.zeros(1, 8, 2)
        return in_c.recur(LSTMTerms(x, recurrent, None, torch.tensor([length])))[0]

    with pytest.raises(ValueError, match="from 1 to 3"):
        states(0.0, 4)
    assert states(torch.nan, 3).isnan().all()
    assert_close(states(1e9, 3)[0, :, 0], torch.tensor([1.0, 2.0, 3.0]).tanh())
