import pytest
from harness import on_ranks


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 11])
def test_collectives_keep_rank_order(size):
    def talk(comm):
        assert comm.allgather(comm.rank) == list(range(size))
        assert comm.sum(chr(97 + comm.rank)) == "abcdefghijk"[:size]
        assert comm.on_root(lambda: comm.rank + 7) == 7
        letters = comm.exchange([(comm.rank, to) for to in range(size)])
        assert letters == [(sender, comm.rank) for sender in range(size)]
        return list(comm.stream_to_root([comm.rank] * (comm.rank % 3)))

    streamed = on_ranks(size, talk)
    assert streamed[0] == [rank for rank in range(size) for _ in range(rank % 3)]
    assert not any(streamed[1:])


@pytest.mark.parametrize("ranks", [1, 3, 9])
def test_each_shared_step_runs_once_and_all_ranks_get_all_answers(ranks):
    answers = on_ranks(ranks, lambda comm: comm.share_out(lambda step: (step, comm.rank), 5, 2))
    assert answers == [[(step, step % ranks) for step in range(5)]] * ranks
