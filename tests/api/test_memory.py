"""What queries remember of a history's slices."""

from dkde_node._api.answers.memory import Memory


def test_what_was_made_of_a_slice_that_has_gone_gives_its_room_back():
    memory = Memory(20)
    memory.put(((1, 2), "sum"), "stays", 10)
    memory.put(((2, 3), "sum"), "goes", 10)
    memory.keep_only({1, 2, 4})
    assert memory.get(((2, 3), "sum")) is None
    memory.put(((2, 4), "sum"), "new", 10)
    assert [memory.get((marks, "sum")) for marks in ((1, 2), (2, 4))] == ["stays", "new"]
