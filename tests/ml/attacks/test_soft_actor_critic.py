from dataclasses import replace
from random import Random

import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from tests.ml.attacks.victims import EXAMPLES, Toy, environment, network, recipe, train
from tolmach.ml.attacks.agents.discriminators import contrast_ratio
from tolmach.ml.attacks.agents.environment import roll_out
from tolmach.ml.attacks.agents.rephraser import EmbeddingRollout, squashed_sample
from tolmach.ml.attacks.agents.soft_actor_critic import SoftActorCriticTrainer, rewind_loss, soft_update
from tolmach.ml.training.distributed.process_group import ProcessGroup

SMALL = {"kind": "soft_actor_critic", "width": 16, "replay_batch": 32, "guidance": 0}


def make(**settings):
    method = recipe(SMALL | settings).method
    world = environment(Toy(network(), of_shift=lambda *_: 0.5), method)
    trainer = SoftActorCriticTrainer(method, world, ProcessGroup())
    trainer.discriminator.judge[3].bias.data.fill_(9)
    return trainer, world


def every_step(trainer):
    return [(episode, step) for episode in trainer.replay_buffer._episodes for step in range(len(episode.rewards))]


def test_an_action_moves_one_row_by_at_most_the_radius():
    trainer, world = make(radius=1)
    trainer.agent.actor.mean.bias.data.fill_(50)
    rollout = EmbeddingRollout(trainer.agent, trainer.space, [world.pairs[0].source], explore=True, gated=False)
    rollout.act([0], 2)
    expected = [0, 0, world.near_vocabulary.radius, *[0] * (len(world.pairs[0].source.ids) - 3)]
    assert rollout.shift(0).norm(dim=1).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("value", [-9, 9])
def test_once_trained_it_acts_only_where_the_critic_expects_a_gain(value):
    trainer, world = make()
    trainer.agent.critic.head[2].bias.data.fill_(value)
    roll_out(rollout := EmbeddingRollout(trainer.agent, trainer.space, [world.pairs[0].source]))
    assert rollout.count_edits(0) == (world.pairs[0].source.num_tokens if value > 0 else 0)


@pytest.mark.parametrize("perturbed_starts", [False, True])
def test_replay_rebuilds_the_states_of_the_episode_also_after_saving(perturbed_starts):
    trainer, world = make(perturbed_starts=perturbed_starts)
    trainer.agent.critic.head[2].bias.data.fill_(9)
    _, rollout = trainer.explore(world.pairs[:2])
    restored, _ = make()
    restored.replay_buffer.load_state_dict(trainer.replay_buffer.state_dict())
    steps = every_step(restored)[: len(rollout.positions[0])]
    batch = restored.replay_buffer.transitions(steps)
    following = batch.next_states()
    assert (batch.not_done.tolist(), following.steps[:-1]) == ([1] * (len(steps) - 1) + [0], batch.states.steps[1:])
    assert following.embeddings()[:-1].equal(batch.states.embeddings()[1:])
    assert following.embeddings()[-1].equal(rollout.states([0]).embeddings()[0])
    assert bool(batch.states.offsets[0].any()) == perturbed_starts


def test_replay_forgets_the_oldest():
    trainer, world = make(replay_size=25)
    trainer.explore(world.pairs[:6])
    assert [episode.ids.tolist() for episode in trainer.replay_buffer._episodes] == [
        p.source.ids for p in world.pairs[4:6]
    ]


def test_the_log_density_is_that_of_a_squashed_normal():
    mean, log_deviation = torch.randn(2, 5, 3, dtype=torch.float64) / 2
    actions, log_densities = squashed_sample(mean, log_deviation)
    expected = TransformedDistribution(Normal(mean, log_deviation.exp()), TanhTransform()).log_prob(actions).sum(1)
    torch.testing.assert_close(log_densities, expected)
    assert squashed_sample(mean + 50, log_deviation)[1].isfinite().all()


def test_the_critics_target_is_the_reward_at_the_end_and_otherwise_asks_about_the_next_state():
    trainer, world = make(discount=0.9, temperature=0.1)
    trainer.explore(world.pairs[:1])
    batch, asked = trainer.replay_buffer.transitions(every_step(trainer)), []
    trainer.agent.actor.sample = lambda states: asked.append(states) or (batch.actions, torch.tensor(2.0))
    trainer.target_critic = lambda states, _: torch.tensor(states.steps).float()
    expected = [reward + 0.9 * (step + 1 - 0.1 * 2) for step, reward in enumerate(batch.rewards.tolist())]
    assert trainer.critic_targets(batch).tolist() == pytest.approx([*expected[:-1], float(batch.rewards[-1])])
    assert asked[0].offsets[0, 0].equal(batch.actions[0])


def test_rewinding_costs_nothing_without_regret_or_if_the_actor_takes_its_action_back():
    trainer, world = make()
    trainer.explore(world.pairs[:1])
    batch = trainer.replay_buffer.transitions(every_step(trainer)[:2])
    states, actions, both = batch.states, batch.actions, torch.tensor([True, True])

    def undoing(moved):
        return -moved.offsets[range(2), moved.steps]

    assert rewind_loss(undoing, states, actions, both) == rewind_loss(lambda _: actions, states, actions, ~both) == 0
    one = rewind_loss(lambda _: actions, states, actions, torch.tensor([True, False]))
    assert float(one) == pytest.approx(float((2 * actions[0]).square().mean()) / 2)


@pytest.mark.parametrize(("log_deviation", "rises"), [(-5, True), (0, False)])
def test_the_temperature_rises_only_while_the_entropy_is_too_low(log_deviation, rises):
    trainer, world = make(actor_every=1, replays=1)
    trainer.agent.actor.log_deviation.bias.data.fill_(log_deviation)
    before = trainer.temperature.value
    assert (trainer.train_agent(world.pairs[:2], 0.5, Random(0))["temperature"] > before) == rises


def test_the_actors_step_leaves_the_critic_alone_and_guidance_turns_the_critics_slope():
    trainer, world = make(guidance=100, learning_rate=0.01)
    trainer.explore(world.pairs[:2])
    batch = replace(
        trainer.replay_buffer.transitions(every_step(trainer)), rewards=torch.zeros(len(every_step(trainer)))
    )
    before = torch.nn.utils.parameters_to_vector(trainer.agent.critic.parameters())
    trainer.actor_optimizer.step(lambda: trainer._actor_loss(batch.states, 0.5))
    assert before.equal(torch.nn.utils.parameters_to_vector(trainer.agent.critic.parameters()))
    for _ in range(25):
        trainer.critic_optimizer.step(lambda: trainer._critic_loss(batch, batch.rewards))
    (slopes,) = torch.autograd.grad(
        trainer.agent.critic(batch.states, batch.actions.requires_grad_()).sum(), batch.actions
    )
    assert torch.cosine_similarity(slopes, batch.guidance).mean() > 0.6


def test_a_soft_update_and_the_contrast_ratio():
    for rate, expected in [(0, 1), (0.25, 2), (1, 5)]:
        target, leading = (torch.nn.ParameterList([torch.tensor(value)]) for value in (1.0, 5.0))
        soft_update(target, leading, rate)
        assert target[0] == expected
    assert contrast_ratio(torch.tensor([3.0, -2]), torch.tensor([3.0, -2])) == 0.5
    assert contrast_ratio(torch.tensor([0.9]).logit(), torch.tensor([0.3]).logit()) == pytest.approx(0.75)


@pytest.mark.parametrize("goal", ["attack", "improve"])
def test_it_finds_the_one_direction_that_matters_from_rewards_alone(goal):
    def quality(_ids, shift):
        return float(torch.sigmoid(-8 * shift[:, 0].sum()))

    short = [example._replace(source=" ".join(example.source.split()[-2:])) for example in EXAMPLES]
    settings = {"goal": goal, "learning_rate": 0.01, "target_rate": 0.1, "temperature": 0.005, "actor_every": 1}
    rounds = {"discriminator": {"every": 100, "max_steps": 1, "learning_rate": 1e-6}}
    attack = recipe(SMALL | settings | rounds | {"replays": 3, "radius": 1}, max_updates=35, batch_sentences=32)
    trainer, _, _ = train(SoftActorCriticTrainer, Toy(network(8), of_shift=quality), attack, short[:100])

    sentences = [pair.source for pair in environment(Toy(network(8)), attack.method, short[100:130]).pairs]
    roll_out(rollout := EmbeddingRollout(trainer.agent, trainer.space, sentences))
    mean = sum(quality(None, rollout.shift(row)) for row in range(30)) / 30
    assert mean < 0.1 if goal == "attack" else mean > 0.9
