"""Asks and notifies the owner through a Telegram bot, which listens by long polling."""
