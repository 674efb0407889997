"""The order of a conversation's turns, by the numbers and times that its rows carry."""
