from django.urls import path

from a2a.dashboard import signin, views

urlpatterns = [
    path("", views.home, name="home"),
    path("kill-switch/on", views.switch_on, name="switch-on"),
    path("kill-switch/off", views.switch_off, name="switch-off"),
    path("sign-in", signin.sign_in, name="sign-in"),
    path("sign-out", signin.sign_out, name="sign-out"),
    path("setup", signin.setup, name="setup"),
]
