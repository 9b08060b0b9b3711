"""The people who run the platform: their accounts, sign-ins and teams."""
