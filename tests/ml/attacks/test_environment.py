"""Rewards, returns and the rule of convergence, on numbers small enough to work by hand."""

import pytest

from tests.ml.attacks.victims import Toy, environment, network
from tolmach.ml.attacks.agents.actor_critic import advantages_and_returns
from tolmach.ml.attacks.agents.environment import Rewards
from tolmach.ml.attacks.agents.learner import AgentProgress, DiscriminatorScores
from tolmach.ml.attacks.agents.settings import ActorCritic, AgentTraining, DiscriminatorSettings, SoftActorCritic

PLAIN = {"survival_reward": 0.5, "discriminator": {"caught_below": 0.5}}


class Script:
    """A rollout that changes every sentence at every step, with the discriminator's answers given."""

    def __init__(self, *plausibilities):
        self.plausibilities, self.positions = plausibilities, [list(range(len(answers))) for answers in plausibilities]
        self.visited, self.translated = [], []

    def act(self, rows, step):
        self.step = step
        self.visited += rows
        return rows

    def play(self, after=0.2, **settings):
        def translations(rows):
            self.translated += rows
            return ["0.4"] * len(rows), [str(after)] * len(rows)

        world = environment(Toy(network()), ActorCritic(kind="actor_critic", **PLAIN | {"edit_cost": 0} | settings))
        pairs = world.pairs[: len(self.positions)]
        return world.play(pairs, self, lambda rows: [self.plausibilities[n][self.step] for n in rows], translations)


def test_advantages_and_returns():
    def estimates(**settings):
        method = ActorCritic(kind="actor_critic", discount=0.9, **settings)
        return [
            pytest.approx(list(column))
            for column in zip(*advantages_and_returns([0.4, 0.3, 2], [1, 0.5, 0.2], method), strict=True)
        ]

    assert estimates() == [[1.29, 1.6, 1.8], [2.29, 2.1, 2]]
    assert estimates(gae_lambda=0) == [[-0.15, -0.02, 1.8], [2.29, 2.1, 2]]
    assert estimates(rollout_steps=2) == [[-0.168, -0.02, 1.8], [0.832, 0.48, 2]]
    assert estimates(rollout_steps=3) == [[1.29, 1.6, 1.8], [2.29, 2.1, 2]]


def test_a_sentence_earns_the_same_alone_and_in_a_batch_and_stays_caught():
    plausibilities = [1, 0.8], [0.6, 0.4, 1, 1], [1, 1, 0.5], [1, 0.1]
    episodes = (script := Script(*plausibilities)).play()
    assert [episode.rewards for episode in episodes] == [[0.5, 5.4], [0.3, -1], [0.5, 0.5, 5.25], [0.5, -1]]
    assert episodes == [Script(answers).play()[0] for answers in plausibilities]
    assert (script.visited.count(1), script.translated) == (2, [0, 2])


def test_the_two_goals_have_opposite_final_terms_and_the_same_for_survival():
    (attack,), (improve,), (unchanged,) = (
        Script([1, 1, 1]).play(after, goal=goal) for after, goal in [(0.2, "attack"), (0.2, "improve"), (0.4, "attack")]
    )
    assert (attack.rewards, improve.rewards, sum(unchanged.rewards)) == ([0.5, 0.5, 5.5], [0.5, 0.5, -4.5], 3 * 0.5)


def test_each_edit_has_its_cost_and_a_lenient_discriminator_lets_more_pass():
    (episode,) = Script([1, 0.3, 0.1]).play(edit_cost=2, discriminator={"caught_below": 0.2})
    assert episode.rewards == [-1.5, -1.85, -1]


def test_gains_are_relative_for_tokens_absolute_for_embeddings_and_bounded():
    discrete = Rewards(ActorCritic(kind="actor_critic", **PLAIN, goal="improve"))
    continuous = Rewards(SoftActorCritic(kind="soft_actor_critic", **PLAIN, goal="improve"))
    assert [rewards.achievement(0.4, 0.5) for rewards in (discrete, continuous)] == pytest.approx([0.25, 0.1])
    assert (discrete.achievement(0.001, 0.9), discrete.achievement(0, 0.9)) == (1, 0)
    assert [continuous.step_reward(s, True) for s in (0.1, 0.4, 0.5)] == pytest.approx([-9, -6, 0.25])


def test_it_converges_by_fooling_the_discriminator_in_a_row_and_not_by_doing_nothing():
    progress, settings = AgentProgress(), DiscriminatorSettings(patience=2)
    for accuracy, edited in [(0.5, 1), (0.7, 1), (0.5, 1), (0.5, 0), (0.5, 0), (0.52, 1)]:
        progress.record_round(DiscriminatorScores(accuracy, accuracy, 0.1, edited), settings)
        assert (progress.stop_reason, progress.trust) == (None, accuracy)
    progress.record_round(DiscriminatorScores(0.5, 0.5, 0.1, 1), settings)
    assert progress.stop_reason == "converged"


def test_rounds_come_at_the_start_and_regularly_but_not_just_before_the_end():
    progress, settings, rounds = AgentProgress(), DiscriminatorSettings(every=10), []
    while not progress.stop_reason:
        if progress.round_due(settings):
            rounds.append(progress.step)
            progress.record_round(DiscriminatorScores(0.9, 0.9, 0.1, 1), settings)
        progress.record_update(0, AgentTraining(max_updates=35))
    assert rounds == [0, 10, 20]
