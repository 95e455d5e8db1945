"""The fault schedules of the history, with gateways that call the cluster over poor links."""
