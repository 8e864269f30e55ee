"""Small neural networks: the perceptron, the competitive layer and the multilayer perceptron."""
