from dkde_node._daemon.statsd.draining import drain as drain
