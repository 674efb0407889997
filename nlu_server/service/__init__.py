"""The calls of IntentService, apart from any transport."""
