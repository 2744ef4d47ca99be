"""Fast reinforcement learning for infrastructure control.

`Env` and `VectorEnv` are rlg's envs under Gymnasium's interfaces. `train` runs rlg's algorithms on
those or on any Gymnasium env, and `load` opens what it saved.
"""

from rlgrid._envs import Env, VectorEnv, list_envs
from rlgrid._learning import Policy, load, train
from rlgrid._native import VERSION as __version__

__all__ = ["Env", "Policy", "VectorEnv", "__version__", "list_envs", "load", "train"]
