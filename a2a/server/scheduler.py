"""Celery's scheduler, with the platform's logs. It never starts Django, which would set them up."""

from logging.config import dictConfig

from django.conf import settings

from a2a.celery import scheduler as app

__all__ = ["app"]

dictConfig(settings.LOGGING)
