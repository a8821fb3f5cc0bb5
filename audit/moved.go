package audit

import "lena-exec/audit/redact"

// Redactor has moved to package redact.
type Redactor = redact.Redactor

// Redacted has moved to package redact.
const Redacted = redact.Mark

// NewRedactor has moved to package redact.
func NewRedactor(values []string) *Redactor { return redact.New(values) }

// LooksLikeCredential has moved to package redact.
func LooksLikeCredential(value string) bool { return redact.LooksLikeCredential(value) }
