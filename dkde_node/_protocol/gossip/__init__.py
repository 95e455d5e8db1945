"""The paper's exchange: two nodes swap half of what they hold."""
