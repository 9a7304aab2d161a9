"""The built-in agents: `agents.make("adaptive", env)`; `agents.names()` lists them."""

from collections.abc import Iterator, Mapping

from mnl_gym.agent import Factory, find_agent
from mnl_gym.agent import agent_names as names
from mnl_gym.agent import make_agent as make

__all__ = ["ROSTER", "make", "names"]

_CLASSES = {
    "adaptive": "online.adaptive:Adaptive",
    "ofu-mnl++": "online.ofu_mnl_plus_plus:OfuMnlPlusPlus",
    "ofu-mnl+": "online.ofu_mnl_plus:OfuMnlPlus",
    "ofu-mnl": "online.ofu_mnl:OfuMnl",
    "ucb-mnl": "online.ucb_mnl:UcbMnl",
    "ts-mnl": "online.ts_mnl:TsMnl",
    "mle-ucb": "online.mle_ucb:MleUcb",
    "sup-linear-mnl": "online.sup_linear_mnl:SupLinearMnl",
    "sup-linear-mnl-fast": "online.sup_linear_mnl_fast:SupLinearMnlFast",
    "supcb-mnl": "online.supcb_mnl:SupCbMnl",
    "epoch-ucb": "online.epoch_ucb:EpochUcb",
    "epoch-ts": "online.epoch_ts:EpochTs",
    "mtss": "online.mtss:Mtss",
    "restarted": "online.restarted:Restarted",
    "lcb-mle": "offline.lcb_mle:LcbMle",
    "lcb-mle-v2": "offline.lcb_mle_v2:LcbMleV2",
    "pasta": "offline.pasta:Pasta",
    "rank-breaking": "offline.rank_breaking:RankBreaking",
    "random": "baselines.random:Random",
    "top-revenue": "baselines.top_revenue:TopRevenue",
    "greedy": "baselines.greedy:Greedy",
    "oracle": "baselines.oracle:Oracle",
    "ppo": "rl.ppo:Ppo",
    "a2c": "rl.a2c:A2c",
    "dqn": "rl.dqn:Dqn",
    "sac": "rl.sac:Sac",
}


class _Roster(Mapping[str, Factory]):
    """Names to classes, each imported when it is asked for."""

    def __getitem__(self, name: str) -> Factory:
        return find_agent(f"agents.{_CLASSES[name]}")

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


#: What the entry-point group `mnl_gym.agents` publishes for this package.
ROSTER = _Roster()
