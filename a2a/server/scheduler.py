"""The scheduler's Celery app. It sets up logging itself, because it never starts Django."""

from logging.config import dictConfig

from django.conf import settings

from a2a.celery import scheduler as app

__all__ = ["app"]

dictConfig(settings.LOGGING)
