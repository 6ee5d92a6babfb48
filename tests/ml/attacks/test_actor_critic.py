from random import Random

import pytest
import torch
from rapidfuzz.distance import Levenshtein

from tests.ml.attacks.victims import EXAMPLES, Toy, environment, network, pieces, recipe, token, train
from tolmach.ml.attacks.agents.actor_critic import ActorCriticTrainer
from tolmach.ml.attacks.agents.attacker import REPLACE, AttackerPerturber, TextRollout
from tolmach.ml.attacks.agents.environment import roll_out
from tolmach.ml.attacks.neighbours import TYPO
from tolmach.ml.training.distributed.process_group import ProcessGroup

SMALL = {"kind": "actor_critic", "width": 8, "dropout": 0, "edit_cost": 0}
WITH_DOG = [example for example in EXAMPLES if "Hund" in example.source]


def learner_with(log_odds, value=1, **settings):
    method = recipe(SMALL | settings).method
    world = environment(Toy(network(), lambda _: 0.5), method)
    learner = ActorCriticTrainer(method, world, ProcessGroup())
    learner.agent.policy.bias.data[REPLACE] = log_odds
    learner.agent.value.weight.data.zero_()
    learner.agent.value.bias.data.fill_(value)
    return learner, world


def walk_of(learner, world, pairs, explore):
    return TextRollout(learner.agent, world.near, [pair.source for pair in pairs], [Random(0)] * len(pairs), explore)


def test_keeping_everything_changes_nothing_and_earns_the_reward_for_surviving():
    learner, world = learner_with(-99, survival_reward=0.5)
    learner.discriminator.judge[2].bias.data[0] = 99
    episodes = learner.play(pairs := world.pairs[:5], walk := walk_of(learner, world, pairs, explore=True))
    assert [walk.text(n) for n in range(5)] == [pair.source.text for pair in pairs]
    assert [sum(episode.rewards) for episode in episodes] == [0.5 * pair.source.size for pair in pairs]


@pytest.mark.parametrize("goal", ["attack", "improve"])
def test_every_edit_is_a_candidate_and_the_agent_sees_the_sentence_as_edited(goal):
    learner, world = learner_with(99, goal=goal, rollout_choice="uniform", candidates={"neighbours": "close"})
    kinds, source = learner.agent.method.candidates_in_use, world.pairs[0].source
    for explore in (True, False):
        roll_out(walk := walk_of(learner, world, world.pairs[:1], explore))
        for place in walk.places[0]:
            assert walk.versions[-1][place] in world.near.candidates(source.ids[place], kinds)[: None if explore else 1]
        assert (TYPO in walk.versions[-1]) == (goal == "attack")
        (last, _), place = walk.taken[0][-1], walk.places[0][-1]
        assert last.window == [walk.versions[-1][place - 1], *source.ids[place : place + 2]]


@pytest.mark.parametrize(("log_odds", "value", "edits"), [(1, 1, True), (1, -1, False), (-1, 1, False)])
def test_once_trained_it_replaces_only_where_it_prefers_to_and_expects_a_gain(log_odds, value, edits):
    learner, world = learner_with(log_odds, value)
    assert {found.edits > 0 for found in AttackerPerturber(learner.agent, world.near)(EXAMPLES[:5], 0)} == {edits}


def test_padding_does_not_change_what_it_reads():
    learner, _ = learner_with(0)
    short, long = (pieces().tokenizer.encode(text) for text in ("Hund", EXAMPLES[0].source))
    torch.testing.assert_close(learner.agent.read([short, long])[0], learner.agent.read([short])[0])


def test_the_discriminator_learns_from_random_edits_while_the_agent_makes_none():
    learner, world = learner_with(-99, candidates={"neighbours": "close"}, discriminator={"learning_rate": 0.02})
    for step in range(60):
        learner.train_discriminator(world.sample(24, Random(step)), Random(step))
    found = learner.test_discriminator(world.sample(100, Random(99)), Random(99))
    assert (found.accuracy > 0.75, found.edited_share) == (True, 0)


@pytest.mark.parametrize("goal", ["attack", "improve"])
def test_it_finds_the_one_token_that_matters(goal):
    def quality(text):
        """Every other edit works against the goal, or replacing all tokens would do as well."""
        changes = min(Levenshtein.distance(text.split(), example.source.split()) for example in WITH_DOG[:40])
        return 0.5 + (0.04 * changes - 0.4 * ("Hund" not in text)) * (1 if goal == "attack" else -1)

    settings = {"goal": goal, "learning_rate": 0.02, "candidates": {"neighbours": "all"}, "survival_reward": 0.5}
    rounds = {"discriminator": {"every": 100, "max_steps": 3, "learning_rate": 1e-6}}
    attack = recipe(SMALL | settings | rounds, max_updates=50, batch_sentences=24)
    learner, _, _ = train(ActorCriticTrainer, Toy(network(), quality), attack, WITH_DOG[:40])

    world = environment(Toy(network()), attack.method, WITH_DOG[40:])
    roll_out(walk := walk_of(learner, world, world.pairs, explore=False))
    visits = [visit for steps in walk.taken for visit, _ in steps]
    wishes = learner.agent(learner.agent.read(walk.versions), visits)[0][:, REPLACE].exp()
    marked = torch.tensor([visit.window[1] == token("Hund") for visit in visits])
    assert wishes[marked].mean() > 0.8 > 0.4 > wishes[~marked].mean()
    assert sum("Hund" in walk.text(row) for row in range(len(world.pairs))) <= 0.1 * len(world.pairs)
