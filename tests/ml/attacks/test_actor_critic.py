from random import Random

import pytest
import torch
from rapidfuzz.distance import Levenshtein

from tests.ml.attacks.victims import EXAMPLES, Toy, environment, network, recipe, subwords, token, train
from tolmach.ml.attacks.agents.actor_critic import ActorCriticTrainer
from tolmach.ml.attacks.agents.attacker import REPLACE, AttackerPerturber, TextRollout
from tolmach.ml.attacks.agents.environment import roll_out
from tolmach.ml.attacks.neighbours import TYPO
from tolmach.ml.training.distributed.process_group import ProcessGroup

SMALL = {"kind": "actor_critic", "width": 8, "dropout": 0, "edit_cost": 0}
WITH_DOG = [example for example in EXAMPLES if "Hund" in example.source]


def trainer_with(log_odds, value=1, **settings):
    method = recipe(SMALL | settings).method
    world = environment(Toy(network(), lambda _: 0.5), method)
    trainer = ActorCriticTrainer(method, world, ProcessGroup())
    trainer.agent.policy.bias.data[REPLACE] = log_odds
    trainer.agent.value.weight.data.zero_()
    trainer.agent.value.bias.data.fill_(value)
    return trainer, world


def rollout_of(trainer, world, pairs, explore):
    return TextRollout(
        trainer.agent, world.near_vocabulary, [pair.source for pair in pairs], [Random(0)] * len(pairs), explore
    )


def test_keeping_everything_changes_nothing_and_earns_the_reward_for_surviving():
    trainer, world = trainer_with(-99, survival_reward=0.5)
    trainer.discriminator.judge[2].bias.data[0] = 99
    episodes = trainer.play(pairs := world.pairs[:5], rollout := rollout_of(trainer, world, pairs, explore=True))
    assert [rollout.text(n) for n in range(5)] == [pair.source.text for pair in pairs]
    assert [sum(episode.rewards) for episode in episodes] == [0.5 * pair.source.num_tokens for pair in pairs]


@pytest.mark.parametrize("goal", ["attack", "improve"])
def test_every_edit_is_a_candidate_and_the_agent_sees_the_sentence_as_edited(goal):
    trainer, world = trainer_with(99, goal=goal, rollout_choice="uniform", candidates={"neighbours": "close"})
    kinds, source = trainer.agent.method.effective_candidates, world.pairs[0].source
    for explore in (True, False):
        roll_out(rollout := rollout_of(trainer, world, world.pairs[:1], explore))
        for position in rollout.positions[0]:
            assert (
                rollout.versions[-1][position]
                in world.near_vocabulary.candidates(source.ids[position], kinds)[: None if explore else 1]
            )
        assert (TYPO in rollout.versions[-1]) == (goal == "attack")
        (last, _), position = rollout.trajectories[0][-1], rollout.positions[0][-1]
        assert last.window == [rollout.versions[-1][position - 1], *source.ids[position : position + 2]]


@pytest.mark.parametrize(("log_odds", "value", "edits"), [(1, 1, True), (1, -1, False), (-1, 1, False)])
def test_once_trained_it_replaces_only_where_it_prefers_to_and_expects_a_gain(log_odds, value, edits):
    trainer, world = trainer_with(log_odds, value)
    assert {
        perturbed.edits > 0 for perturbed in AttackerPerturber(trainer.agent, world.near_vocabulary)(EXAMPLES[:5], 0)
    } == {edits}


def test_padding_does_not_change_what_it_reads():
    trainer, _ = trainer_with(0)
    short, long = (subwords().tokenizer.encode(text) for text in ("Hund", EXAMPLES[0].source))
    torch.testing.assert_close(trainer.agent.encode([short, long])[0], trainer.agent.encode([short])[0])


def test_the_discriminator_learns_from_random_edits_while_the_agent_makes_none():
    trainer, world = trainer_with(-99, candidates={"neighbours": "close"}, discriminator={"learning_rate": 0.02})
    for step in range(60):
        trainer.train_discriminator(world.sample(24, Random(step)), Random(step))
    scores = trainer.test_discriminator(world.sample(100, Random(99)), Random(99))
    assert (scores.accuracy > 0.75, scores.edited_share) == (True, 0)


@pytest.mark.parametrize("goal", ["attack", "improve"])
def test_it_finds_the_one_token_that_matters(goal):
    def quality(text):
        """Every other edit works against the goal, or replacing all tokens would do as well."""
        changes = min(Levenshtein.distance(text.split(), example.source.split()) for example in WITH_DOG[:40])
        return 0.5 + (0.04 * changes - 0.4 * ("Hund" not in text)) * (1 if goal == "attack" else -1)

    settings = {"goal": goal, "learning_rate": 0.02, "candidates": {"neighbours": "all"}, "survival_reward": 0.5}
    rounds = {"discriminator": {"every": 100, "max_steps": 3, "learning_rate": 1e-6}}
    attack = recipe(SMALL | settings | rounds, max_updates=50, batch_sentences=24)
    trainer, _, _ = train(ActorCriticTrainer, Toy(network(), quality), attack, WITH_DOG[:40])

    world = environment(Toy(network()), attack.method, WITH_DOG[40:])
    roll_out(rollout := rollout_of(trainer, world, world.pairs, explore=False))
    observations = [observation for steps in rollout.trajectories for observation, _ in steps]
    probabilities = trainer.agent(trainer.agent.encode(rollout.versions), observations)[0][:, REPLACE].exp()
    marked = torch.tensor([observation.window[1] == token("Hund") for observation in observations])
    assert probabilities[marked].mean() > 0.8 > 0.4 > probabilities[~marked].mean()
    assert sum("Hund" in rollout.text(row) for row in range(len(world.pairs))) <= 0.1 * len(world.pairs)
