"""Labelling partitions on a Dask cluster. Importing this needs the optional extra.

The reply store and the cap stay with the command, and tasks reach them through queues on the scheduler. So
workers need no shared disk, a task that is run again buys no stored reply, and one cap covers them all.
Workers take their keys from their own environment.
"""

from verbicl_core.workflow.applying.cluster.dispatching import label_on_cluster

__all__ = ["label_on_cluster"]
