"""The experiments of Hu, Lou, Chen and Li (2007). The paper gives no parameters; these are ours."""
