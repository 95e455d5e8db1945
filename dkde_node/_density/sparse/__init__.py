"""The sparse density estimate of Chen, Hong and Harris: a few kernels, chosen by regression."""
