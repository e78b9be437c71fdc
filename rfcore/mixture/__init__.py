"""The Vatistas mixture model of Kim & Günther (2019): its fit to a flow, and its benchmark."""
