"""What an alert is: its threshold, its episode and its reasons."""
