from support.direct_runs import direct_lab

__all__ = ["direct_lab"]
