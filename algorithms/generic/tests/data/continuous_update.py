"""Records two updates of Stable-Baselines3's own SAC and TD3 in continuous_update.json."""

import json
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

ROWS, GAMMA, TAU, RATE = 12, 0.9, 0.25, 0.01


class Spaces(gym.Env):
    observation_space = gym.spaces.Box(-9, 9, (3,))
    action_space = gym.spaces.Box(-1, 1, (2,))


def numbers(tensor):
    return [float(f"{x:.9g}") for x in tensor.flatten().tolist()]


def layers(*modules, of=lambda parameter: parameter):
    """SAC's two heads, for the mean and for log sigma, become one layer."""
    linear = [m for module in modules for m in module.modules() if isinstance(m, torch.nn.Linear)]
    return [
        {
            "w": [x for m in group for x in numbers(of(m.weight))],
            "b": [x for m in group for x in numbers(of(m.bias))],
        }
        for group in (linear[:1], linear[1:2], linear[2:])
    ]


def parameters(model):
    found = {"actor": layers(model.actor)}
    for twin in range(2):
        found[f"q{twin + 1}"] = layers(model.critic.q_networks[twin])
        found[f"q{twin + 1}_target"] = layers(model.critic_target.q_networks[twin])
    if isinstance(model, sb3.SAC):
        found["log_alpha"] = model.log_ent_coef.item()
    else:
        found["actor_target"] = layers(model.actor_target)
    return found


def update(model):
    """SAC draws the actor's noise and then the target's; TD3 draws only the target's."""
    actor_noise, target_noise = torch.randn(2, ROWS, 2)
    with (
        mock.patch("torch.distributions.normal._standard_normal") as standard_normal,
        mock.patch.object(torch.Tensor, "normal_", lambda _, mean, std: mean + std * target_noise),
    ):
        standard_normal.side_effect = [actor_noise, target_noise]
        model.train(gradient_steps=1, batch_size=ROWS)
    return {
        "actor_noise": numbers(actor_noise),
        "target_noise": numbers(target_noise),
        "losses": {k: float(v) for k, v in model.logger.name_to_value.items() if "loss" in k},
        "actor_grads": layers(model.actor, of=lambda parameter: parameter.grad),
        "params_after": parameters(model),
    }


def case(algorithm, **settings):
    shared = {"gamma": GAMMA, "tau": TAU, "learning_rate": RATE, "buffer_size": ROWS}
    shape = {"net_arch": [5, 4]}
    model = algorithm("MlpPolicy", Spaces(), policy_kwargs=shape, seed=3, **shared, **settings)
    model.set_logger(Logger(None, []))
    for parameter in model.policy.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    batch = ReplayBufferSamples(
        observations=torch.randn(ROWS, 3),
        actions=2 * torch.rand(ROWS, 2) - 1,
        next_observations=torch.randn(ROWS, 3),
        dones=torch.tensor(np.arange(ROWS) % 4 == 0).float()[:, None],
        rewards=torch.randn(ROWS, 1),
    )
    model.replay_buffer.sample = lambda *_, **__: batch
    return {
        "hyper": shared | settings,
        "batch": {k: numbers(v) for k, v in batch._asdict().items() if v is not None},
        "params": parameters(model),
        "steps": [update(model) for _ in range(2)],
    }


cases = {
    "source": f"Stable-Baselines3 {sb3.__version__} on PyTorch {torch.__version__}",
    "sac": case(sb3.SAC, ent_coef="auto_0.5"),
    "td3": case(sb3.TD3, policy_delay=1, target_policy_noise=0.4, target_noise_clip=0.5),
}
Path(__file__).with_suffix(".json").write_text(json.dumps(cases, separators=(",", ":")))
