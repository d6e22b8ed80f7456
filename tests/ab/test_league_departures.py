"""How a run's flags make its games differ from its league's, and which step that blocks: see docs/evidence.md."""

from dataclasses import dataclass, field, replace

import pytest

from coworld_ab.hosted.league import departures, not_ours, our_version_in
from coworld_ab.question import Question
from coworld_requests.lookup import find_arena
from coworld_requests.questions import Composed
from coworld_requests.rivals import Rivals
from coworld_requests.seating import seat
from coworld_shared.errors import PlatformError
from coworld_shared.platform.ladder import Ladder
from coworld_shared.platform.models import Coworld, Division, League, Membership, PolicyVersion, Standing

FIELD = ["a", "b", "c", "d"]


def version(name, number=1):
    return PolicyVersion(f"{name}-{number}", name, number)


@dataclass
class Platform:
    """A client of one league, whose game has three seats. `FIELD` is its ranking, and `z` is not in it."""

    ladder: Ladder | None = field(default_factory=Ladder)
    ours: list = field(default_factory=list)
    is_player: bool = False

    def leagues(self):
        return [League("league_1", "Trio", "cow_1", "small", None, None, "trio", self.ladder)]

    def coworld(self, id_):
        schema = {"properties": {"ticks": {"default": 100}, "size": {"default": 5}, "seed": {}, "any": True}}
        variants = {"small": {"num_agents": 3, "size": 1}, "large": {"num_agents": 3, "size": 9}}
        return Coworld(id_, "trio", "1", schema, variants, "", None, None)

    def divisions(self, league_id):
        return [Division("div_1", "Open", 1, True, self.leagues()[0])]

    def leaderboard(self, division_id):
        return [Standing(rank, name, name, 0) for rank, name in enumerate(FIELD, 1)]

    def memberships(self, division_id):
        return [Membership(name, version(name), True, None) for name in FIELD]

    def my_memberships(self):
        return self.ours

    def policy_versions(self, name="p", mine=False):
        return [version(name)]


def composed(client, question):
    arena = find_arena(client, league="Trio", variant=question.variant)
    subjects = {"baseline": "p:v1", "candidate": "p:v2"}
    rivals = Rivals(arena, question.brief, client, subjects.values())
    return Composed(arena, seat(arena, question.brief, rivals, "ab"), subjects, {})


def blocks(client, **flags):
    question = Question("p:v1", "p:v2", league="Trio", **flags)
    return {concern.code: concern.blocks for concern in departures(client, question, composed(client, question))}


@pytest.mark.parametrize(
    ("flags", "blocked"),
    [
        ({"overrides": {"ticks": 99}}, {"changed_config": "best"}),
        ({"overrides": {"size": 5}}, {"changed_config": "best"}),
        ({"variant": "large"}, {"other_variant": "best"}),
        ({"top": 1}, {"picked_opponents": "submission"}),
        ({"opponents": ("a:v1", "c:v1")}, {"picked_opponents": "submission"}),
        ({"exclude": ("a",)}, {"excluded_opponents": "submission"}),
        ({"seats": 2}, {"other_seating": "submission"}),
        ({"seating": "3-blocks"}, {"other_seating": "submission"}),
    ],
    ids=str,
)
def test_a_flag_that_makes_another_game_blocks_its_step(flags, blocked):
    assert blocks(Platform(), **flags) == blocked


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"overrides": {"ticks": 100, "size": 1}},
        {"variant": "small"},
        {"top": 2},
        {"opponents": ("b:v1", "a:v1")},
        {"exclude": ("d",)},
        {"exclude": ("a",), "private": True},
        {"seating": "solo"},
    ],
    ids=str,
)
def test_a_flag_that_repeats_the_league_or_leaves_out_who_may_have_opted_out_blocks_nothing(flags):
    assert blocks(Platform(), **flags) == {}


@pytest.mark.parametrize(
    "ladder", [Ladder(variants=("small", "large")), Ladder(variants_by_seats={3: ("small", "large")})]
)
def test_a_league_of_several_variants(ladder):
    assert blocks(Platform(ladder)) == {}
    assert blocks(Platform(ladder), variant="large") == {"other_variant": "submission"}
    assert blocks(Platform(ladder), overrides={"size": 1}) == {"changed_config": "best"}


def test_a_wider_gauntlet_is_still_the_field_unless_it_holds_an_outsider():
    teams = Platform(Ladder(teams=3))
    assert blocks(teams, top=4) == {}
    assert blocks(teams, opponents=("a:v1", "b:v1", "c:v1", "z:v1")) == {"picked_opponents": "submission"}


def test_a_league_that_publishes_no_seating_cannot_be_departed_from_in_that():
    assert blocks(Platform(ladder=None), seats=2, variant="small") == {}


def test_a_field_that_cannot_be_read_is_said_to_be_unchecked():
    class Down(Platform):
        def leaderboard(self, division_id):
            raise PlatformError("The platform is down.")

    assert blocks(Down(), opponents=("a:v1", "b:v1")) == {"league_unchecked": None}


def test_a_version_is_anothers_only_if_the_platform_lists_ours():
    class Silent(Platform):
        def policy_versions(self, name="p", mine=False):
            return []

    assert not_ours(Platform(), ["p:v7", "a:v1"]) == ["a:v1"]
    assert not_ours(Silent(), ["p:v7", "a:v1"]) == []


@pytest.mark.parametrize(
    ("change", "found"),
    [({}, None), ({"league_id": "league_2"}, "p:v1"), ({"is_champion": False}, "p:v1"), ({"status": "out"}, "p:v1")],
    ids=str,
)
def test_our_version_in_the_league_is_its_one_competing_champion(change, found):
    champion = Membership("us", version("p"), True, None, "competing", "league_1")
    client = Platform(ours=[champion, replace(champion, policy=version("p", 2), **change)])
    assert our_version_in(client, find_arena(client, league="Trio")) == found
