"""All the words of a message: findings are typed values until they come here."""
